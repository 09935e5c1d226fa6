"""The eight steps of docs/method.md, a file each. `dakm.pipeline` runs them in order."""
