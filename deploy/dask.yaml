# Mutual TLS for the scheduler, the workers and the client. make-certificates writes a copy with its own folder.
distributed:
  # Dask's web pages have no authentication, so only the one that says "ok" is served.
  scheduler:
    http: {routes: [distributed.http.health]}
    work-stealing-interval: 100ms # By default a worker that has run out of tasks waits a second for another's.
  worker: {http: {routes: [distributed.http.health]}}
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: "/etc/dakm/tls/tls.crt"
      scheduler: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
      worker: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
      client: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
