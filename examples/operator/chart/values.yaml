image: controller:latest
secret: greeter
