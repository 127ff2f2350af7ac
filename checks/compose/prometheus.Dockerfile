FROM runyard-sandbox:latest
RUN apt-get update && apt-get download prometheus && dpkg-deb -x prometheus_*.deb root && mv root/usr/bin/* /usr/bin \
    && rm -rf root prometheus_*.deb /var/lib/apt/lists/* && install -d -o nobody /prometheus
USER nobody
ENTRYPOINT ["prometheus"]
