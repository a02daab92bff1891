# From the root of a clone: docker build -f deploy/Dockerfile -t forgeonce .
# Not Alpine: the CEL library has no musl wheel.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY templates templates
COPY schema schema
RUN python -m venv /opt/forgeonce && /opt/forgeonce/bin/pip install --no-cache-dir ".[server,templates]"

FROM python:3.11-slim
# git is for the publication API.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home forgeonce \
    && install -d -o forgeonce -m 0700 /var/lib/forgeonce
COPY --from=build /opt/forgeonce /opt/forgeonce
ENV PATH=/opt/forgeonce/bin:$PATH
USER 10001
VOLUME /var/lib/forgeonce
EXPOSE 8080
# `docker inspect` shows the reason for a failure.
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); r = c.getresponse(); print(r.read().decode()); assert r.status == 200"]
ENTRYPOINT ["forgeonce", "serve", "--listen", "0.0.0.0:8080", "--state", "/var/lib/forgeonce"]
