#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
umask 022  # Workers run as another user, who must be able to read Python.

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++ libseccomp2 python3-venv
id tritonlab-worker 2>/dev/null || useradd --system --shell /usr/sbin/nologin tritonlab-worker

# Ubuntu 22.04's Python is too old. uv takes the machine's if it will do, and otherwise fetches one.
mkdir -p /opt/tritonlab
cd /opt/tritonlab
python3 -m venv uv
uv/bin/python -m pip install --quiet uv
UV_PYTHON_INSTALL_DIR="$PWD/python" uv/bin/python -m uv run --no-project --python '>=3.11,<3.14' python -m venv env

cd /autograder/source/package
/opt/tritonlab/env/bin/python -m pip install --quiet --no-cache-dir --constraint constraints.txt '.[cuda]'
chmod -R go-w /opt/tritonlab  # uv leaves files that anyone may write.

# An image that cannot give the lesson's own solution full marks is never used.
bash /autograder/source/run_autograder --self-test
