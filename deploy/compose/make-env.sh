#!/bin/sh
# Write .env with fresh secrets, once: the database and the ledger accept no others later.
set -eu
cd "$(dirname "$0")"
if [ -e .env ]; then
  echo ".env exists, and is left as it is." >&2
  exit 0
fi
umask 077
for name in JUDGESVC_ADMIN_TOKEN JUDGESVC_LEDGER_KEY POSTGRES_PASSWORD GRAFANA_PASSWORD; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >.env
echo "Wrote .env. Keep a copy with your backups." >&2
