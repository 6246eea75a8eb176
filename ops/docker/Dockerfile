# ./dev dist && docker build -f ops/docker/Dockerfile -t whorl dist
FROM debian:12-slim

ADD whorl-linux-x86_64.tar.gz /opt/
RUN install -d -m 0700 -o 65532 -g 65532 /var/lib/whorl
ENV PATH="/opt/whorl/bin:$PATH"

# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /var/lib/whorl
VOLUME /var/lib/whorl
# gRPC, health checks, metrics.
EXPOSE 7420 7421 9464
ENTRYPOINT ["whorl"]
CMD ["--help"]
