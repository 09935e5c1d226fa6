# Mutual TLS for the scheduler, the workers and the client. make-certificates writes a copy with its own folder.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: "/etc/dakm/tls/tls.crt"
      scheduler: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
      worker: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
      client: {cert: "/etc/dakm/tls/tls.crt", key: "/etc/dakm/tls/tls.key"}
