# emend does not start on Node.js 24 before 24.24, whose JSON.parse is defective.
FROM node:24.24.1-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build \
 && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && rm dist/.tsbuildinfo

FROM node:24.24.1-slim
WORKDIR /app
ENV NODE_ENV=production EMEND_HOST=0.0.0.0 EMEND_PORT=8787
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY config config
COPY docker/start.mjs docker/emend.yaml docker/canary.yaml docker/
RUN ln -s /app/dist/app/cli/main.js /usr/local/bin/emend
# The base image's "node", by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
  CMD ["node", "-e", "http.get({ host: '127.0.0.1', port: process.env.EMEND_PORT, path: '/healthz' }, ({ statusCode }) => process.exit(statusCode === 200 ? 0 : 1))"]
ENTRYPOINT ["node", "/app/docker/start.mjs"]
CMD []
