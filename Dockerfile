FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/lahar && /opt/lahar/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.13-slim
COPY --from=build /opt/lahar /opt/lahar
# Kopf asks for the user's name, and this user has no entry in /etc/passwd.
ENV PATH=/opt/lahar/bin:$PATH USER=lahar HOME=/tmp
USER 65532:65532
ENTRYPOINT ["lahar"]
