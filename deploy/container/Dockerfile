# Build this in the distribution's folder: docker build -t tagma -f container/Dockerfile .
ARG JRE=eclipse-temurin:25-jre
FROM $JRE

COPY LICENSE /opt/tagma/
COPY bin /opt/tagma/bin
COPY lib /opt/tagma/lib
COPY libexec /opt/tagma/libexec

RUN rm -f /opt/tagma/lib/classes.jsa \
 && /opt/tagma/libexec/share-classes \
 && ln -s /opt/tagma/bin/tagma /usr/local/bin/tagma \
 && install -d -o 7400 -g 7400 /var/lib/tagma

USER 7400:7400
WORKDIR /var/lib/tagma
ENTRYPOINT ["tagma"]
CMD ["--help"]
