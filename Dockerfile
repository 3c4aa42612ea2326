# For a hospital's server; docs/hosting.md says how to run it. The workspace and the models live in the volume.
FROM python:3.12-slim

WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 cxmind \
    && install --directory --owner cxmind /data

USER cxmind
WORKDIR /data
VOLUME /data
ENV CXMIND_HOME=/data/workspace HF_HOME=/data/models GRADIO_SERVER_NAME=0.0.0.0 GRADIO_SERVER_PORT=7860
EXPOSE 7860
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:7860/gradio_api/cxmind/health', timeout=10)"]
ENTRYPOINT ["cxmind"]
CMD ["serve"]
