# Lahar's image, as you built or pushed it.
ARG LAHAR_IMAGE=lahar
FROM ${LAHAR_IMAGE}
USER root
COPY . /tmp/plugins
RUN pip install --no-cache-dir /tmp/plugins && rm -r /tmp/plugins
USER 65532:65532
