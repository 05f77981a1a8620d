FROM python:3.14-slim-trixie AS build
# "[gpu]" adds the CUDA libraries.
ARG EXTRAS=""
COPY . /src
RUN python -m venv /opt/handcue && /opt/handcue/bin/pip install --no-cache-dir "/src${EXTRAS}"
# Without those libraries, ONNX Runtime's CUDA provider is 250 MB that can never load.
RUN [ -n "$EXTRAS" ] || find /opt/handcue -name 'libonnxruntime_providers_cuda.so' -delete

FROM python:3.14-slim-trixie
RUN apt-get update && apt-get install -y --no-install-recommends libusb-1.0-0 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home handcue && install -d -o handcue /var/lib/handcue
COPY --from=build /opt/handcue /opt/handcue
ENV PATH=/opt/handcue/bin:$PATH HANDCUE_HOST=0.0.0.0 HANDCUE_PORT=8000 HANDCUE_STATE_DIR=/var/lib/handcue
# Numba compiles the depth kernels on the first start, for the host's processor.
ENV NUMBA_CACHE_DIR=/var/lib/handcue/cache
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/readyz' % os.environ['HANDCUE_PORT'], timeout=3)"]
ENTRYPOINT ["handcue"]
CMD ["serve", "--source", "simulated", "--loop"]
