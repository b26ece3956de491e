version: 0.1
log:
  level: warn
  accesslog:
    disabled: false
storage:
  filesystem:
    rootdirectory: /run/lab/data/registry
  delete:
    enabled: true
http:
  addr: ":5000"
  secret: lab
