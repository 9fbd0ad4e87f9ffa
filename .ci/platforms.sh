# The checks on other systems and processors. .ci/run reads this file.
# shellcheck shell=bash

# Of the crash tests one is enough on another platform, since the others differ only in the fault.
test_library() {
	local packages
	mapfile -t packages < <(go list ./... | grep -v /crashtest)
	go test -vet=off -short -timeout 30m "$@" "${packages[@]}"
	go test -vet=off -short "$@" ./internal/crashtest -run 'PowerCutAtEveryStep$'
}

# Makes the go command build for Windows, and gives Wine a new C: drive to run that on.
enter_wine() {
	need_commands "wine wineserver x86_64-w64-mingw32-ld" wine wine64 binutils-mingw-w64-x86-64
	WINEPREFIX=$(mktemp -d "$scratch/wine.XXX")
	export WINEPREFIX WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LANG=C.UTF-8
	# Wine's own processes would else inherit a test's output, and go test waits for that to close.
	wineserver --persistent
	trap 'wineserver --kill; wineserver --wait' EXIT
	wine wineboot --init >"$WINEPREFIX/boot.log" 2>&1 || fail "$(<"$WINEPREFIX/boot.log")"

	# Go takes its random numbers from a library that Wine 8 lacks.
	printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$scratch/random.def"
	x86_64-w64-mingw32-as -o "$scratch/empty.o" </dev/null
	x86_64-w64-mingw32-ld -shared -e 0 -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" "$scratch/empty.o" "$scratch/random.def"

	# Wine 8 refuses the newer way to delete a file with an error that Go does not
	# expect, so os.RemoveAll is told to use the older way from the start.
	printf 'package windows\n\nfunc init() { TestDeleteatFallback = true }\n' >"$scratch/wine.go"
	printf '{"Replace": {"%s": "%s"}}' "$(go env GOROOT)/src/internal/syscall/windows/wine.go" "$scratch/wine.go" >"$scratch/overlay.json"
	export GOOS=windows GOARCH=amd64 GOFLAGS="$GOFLAGS -overlay=$scratch/overlay.json"
}

# The packages that touch the system.
check_wine() {
	enter_wine
	go test -vet=off -short -exec wine . ./bolt ./cmd/drey ./internal/{files,hostfs,lend,suite/{follow,kill,machine},vfs}
}

check_windows() {
	enter_wine
	test_library -exec wine
}

check_32bit() { GOARCH=386 test_library; }

# Makes the go command build for Linux on another processor.
enter_qemu() {
	need_commands "qemu-aarch64 qemu-s390x" qemu-user
	export GOARCH=$1 CGO_ENABLED=0
}

# Under qemu everything takes several times as long, so only the packages that matter
# most are tested. qemu 7.2 loses the address of a SIGBUS, which the skipped tests need.
test_under_qemu() { go test -vet=off -short -count=1 -timeout 30m -exec "$root/.ci/qemu" -skip 'TruncatedMapped|TableTruncated' "$@"; }

# The packages that map, protect or read ahead by the page, and the stores that amd64 wrote.
check_arm64() {
	enter_qemu arm64
	local bytes
	for bytes in 16384 65536; do
		echo "-- pages of $bytes bytes"
		QEMU_PAGESIZE=$bytes test_under_qemu ./internal/{files,lend,suite/{damage,golden,kill,machine},vfs}
	done
}

# The packages that encode or decode, on a big-endian processor, and the stores that amd64 wrote.
check_s390x() {
	enter_qemu s390x
	test_under_qemu ./tuple ./internal/{blob,catalog,compress,dictionary,history,manifest,memtable,row,seal,stream,suite/golden,table,vfs,wal}
}

# The root package's tests, which skip themselves if they need a folder. Examples cannot.
check_wasm() {
	command -v node >/dev/null || fail "install Node.js 20 or later"
	export GOARCH=wasm
	# A whole environment may not fit in the room that js has for it.
	GOOS=js go test -vet=off -short -run ^Test -exec "env -i 'PATH=$PATH' '$(go env GOROOT)/lib/wasm/go_js_wasm_exec'" .
	# Without this flag, Node 20 crashes in a call to WASI.
	GOOS=wasip1 go test -vet=off -short -run ^Test -exec "node --no-turbo-fast-api-calls '$root/.ci/wasip1.mjs'" .
}

# Vets the library on every platform, and the command too on one of each system. It
# has no code for a processor, and takes as long again. Linux on amd64 is left to check_vet.
check_platforms() {
	local platform packages
	for platform in darwin/arm64 windows/amd64 freebsd/amd64 linux/arm64 darwin/amd64 windows/arm64 freebsd/arm64; do
		case $platform in
		darwin/arm64 | windows/amd64 | freebsd/amd64) packages=(./...) ;;
		*) packages=(. ./bolt/... ./collections ./records ./tuple ./internal/...) ;;
		esac
		echo "-- $platform"
		GOGC=400 GOOS=${platform%/*} GOARCH=${platform#*/} go vet "-gcflags=all=$unoptimised" "${packages[@]}"
	done
}
