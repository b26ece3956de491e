vars:
  image: busybox:1.37
addons:
  - name: web
    namespace: demo
    manifests: [web.yaml]
  - name: smoke-test
    namespace: demo
    needs: [web, dns]
    manifests: [smoke-test.yaml]
