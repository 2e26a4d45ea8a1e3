# Any image with Python 3.11 or newer on its PATH, and glibc.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
# The dependencies come first, so that a change to the source does not download them again.
COPY pyproject.toml requirements.lock ./
RUN python -m venv /opt/lahar \
    && python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > requirements.txt \
    && /opt/lahar/bin/pip install --no-cache-dir --constraint requirements.lock --requirement requirements.txt
COPY . .
RUN /opt/lahar/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM ${BASE_IMAGE}
COPY --from=build /opt/lahar /opt/lahar
# Kopf asks for the user's name, and this user has no entry in /etc/passwd.
ENV PATH=/opt/lahar/bin:$PATH USER=lahar HOME=/tmp
USER 65532:65532
ENTRYPOINT ["lahar"]
