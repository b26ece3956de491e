apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: fetch
          image: ${vars.image}
          command: [sh, -c, "until wget -q -T 1 -O - http://web; do sleep 0.2; done"]
