#!/usr/bin/env bash
# Everything that must pass, from a fresh checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

bash scripts/install-test-tools.sh
npm ci
npm run install:nest11
npm ci --prefix bench --ignore-scripts

npm run lint
npm run types
npm run test:package
npm run test:nest11
npm test
