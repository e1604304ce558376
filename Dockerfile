FROM python:3.11.14-slim-bookworm AS build

RUN python -m venv /opt/pausegate
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY examples examples
COPY pausegate pausegate
RUN /opt/pausegate/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11.14-slim-bookworm

RUN useradd --uid 10001 --create-home pausegate
COPY --from=build /opt/pausegate /opt/pausegate
ENV PATH=/opt/pausegate/bin:$PATH PYTHONUNBUFFERED=1

# A number, so that Kubernetes can check that it is not root.
USER 10001
WORKDIR /home/pausegate
EXPOSE 3900
CMD ["pausegate", "api", "--host", "0.0.0.0", "--port", "3900"]
