# Two images: `--target edge` has only what a device needs, and the default has all of pwcmoe.
# Neither has torch unless EXTRAS is "[gpu]".
FROM python:3.11-slim AS source
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY pwcmoe pwcmoe
COPY packages packages

FROM source AS edge-install
# The extra lets the image run any bundle. Those of the default recipe do not need it.
RUN python -m venv /opt/pwcmoe \
 && /opt/pwcmoe/bin/pip install --no-cache-dir "./packages/pwcmoe-edge[onnx]"

FROM source AS station-install
ARG EXTRAS=""
RUN python -m venv /opt/pwcmoe \
 && /opt/pwcmoe/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM python:3.11-slim AS node
RUN useradd --uid 10001 pwcmoe && install -d -o pwcmoe -m 700 /run/pwcmoe
ENV PATH=/opt/pwcmoe/bin:$PATH
USER pwcmoe
ENTRYPOINT ["pwcmoe"]

FROM node AS edge
COPY --from=edge-install /opt/pwcmoe /opt/pwcmoe

FROM node AS station
COPY --from=station-install /opt/pwcmoe /opt/pwcmoe
