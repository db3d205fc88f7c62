# docker build -f deploy/Dockerfile -t sotd:0.1.0 .

FROM debian:12-slim AS build
COPY . /src
RUN /src/dev wheel

FROM debian:12-slim
# g++ builds the kernels. tini reaps what is left of a compiler that had to be killed.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates g++ python3-venv tini \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/dist /tmp/dist
RUN python3 -m venv /opt/sotd \
 && /opt/sotd/bin/pip install --no-cache-dir /tmp/dist/*.whl hpack==4.2.0 protobuf==7.37.1 \
 && ln -s /opt/sotd/bin/sotd /usr/local/bin/sotd \
 && rm -r /tmp/dist
RUN useradd --uid 10001 --user-group --home-dir /var/lib/sotd --shell /usr/sbin/nologin sotd \
 && install -d -o sotd -g sotd -m 700 /var/lib/sotd
COPY deploy/sotd.conf /etc/sotd/sotd.conf

# The home is a folder inside the volume, since one that others can write to is refused.
ENV SOTD_HOME=/var/lib/sotd/home SOTD_CONFIG=/etc/sotd/sotd.conf
USER 10001:10001
VOLUME /var/lib/sotd
EXPOSE 7683 9683
HEALTHCHECK CMD ["sotd", "status"]
ENTRYPOINT ["tini", "--", "sotd"]
CMD ["serve"]
