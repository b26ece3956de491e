ARG PYTHON=python:3.13-slim
FROM $PYTHON
COPY greeter.py /
USER 65534
CMD ["python3", "-u", "/greeter.py"]
