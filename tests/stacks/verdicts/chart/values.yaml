name: first
command: sleep 9999
image: ""
