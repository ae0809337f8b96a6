#!/usr/bin/env bash
# Builds the GPU tests and the benchmark into a folder that runs on a Linux machine with a GPU and no Rust.
#
#     benches/gpu.sh [FOLDER]    # target/gpu by default
#     FOLDER/run [cuda|wgpu]     # on that machine
set -euo pipefail
out=$(realpath -m "${1:-$(dirname "$0")/../target/gpu}")
cd "$(dirname "$0")/.."

# Copies the executables that a cargo command builds, under their targets' names.
collect() {
    local into=$1
    shift
    mkdir -p "$into"
    cargo "$@" --no-run --features wgpu --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
        while read -r built; do
            name=$(basename "$built")
            strip -o "$into/${name%-*}" "$built"
        done
}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
# The tests need no lanes, and a GPU runs the same programs for a debug build.
collect "$stage/tests" test $(printf -- '--test %s ' gpu kernels fields layouts library tape derivatives tensors tensor_cases \
    spatial solve profile sparse)
collect "$stage" bench --bench workloads

# The executables are much alike, so they shrink well together under the largest dictionary.
mkdir -p "$out"
tar -C "$stage" -c . | xz -T0 -9 >"$out/programs.tar.xz"
git ls-files -z benches/peers | xargs -0 cp --parents -t "$out"

cat >"$out/run" <<'END'
#!/usr/bin/env bash
# Runs the tests and the benchmark on a GPU. With WRAP=compute-sanitizer, each test program runs under that.
set -uo pipefail
cd "$(dirname "$0")"
export FIELDLOOM_DEVICE=${1:-cuda}
mkdir -p bin && tar -C bin -xf programs.tar.xz || exit
status=0
for program in bin/tests/*; do
    ${WRAP:-} "$program" --quiet || status=1
done
bin/workloads --device "$FIELDLOOM_DEVICE" || status=1
echo "To compare with the peers: python3 benches/peers/compare.py --device cuda --ours bin/workloads"
exit $status
END
chmod +x "$out/run"
du -sh "$out"
