FROM python:3.11-slim

RUN useradd --system --uid 10001 --create-home casekeep \
    && install -d -o casekeep -m 700 /data /cache

COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[postgres,bedrock,vertex]'

USER 10001
WORKDIR /home/casekeep
ENV CASEKEEP_DATA_DIR=/data XDG_CACHE_HOME=/cache
VOLUME /data /cache
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["casekeep"]
CMD ["run"]
