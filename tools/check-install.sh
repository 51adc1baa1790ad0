#!/usr/bin/env bash
# Installs dist/ and the committed tree into clean environments outside the checkout, and runs the
# cinema command and the README's first example in each.
# Usage: tools/check-install.sh [PYTHON...]   The wheel is tried on every Python given.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
[ $# -gt 0 ] || set -- python3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" > example.py

check() {
    local python=$1 search_path=$2 source=$3
    rm -rf env && "$python" -m venv env
    PATH=$search_path env/bin/python -m pip install --quiet "$source"
    env/bin/python -m plumbfit.cinema | grep "Test RMSE"
    env/bin/python example.py | grep "Adjusted"
    echo "ok: $(basename "$source") on $(env/bin/python --version)"
}

for python in "$@"; do
    # With nothing else on the path, there is no Rust to fall back on.
    check "$python" "$scratch/env/bin" "$root"/dist/*.whl
done
check "$1" "$PATH" "$root"/dist/*.tar.gz
check "$1" "$PATH" "git+file://$root"
