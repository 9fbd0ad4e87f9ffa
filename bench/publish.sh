#!/usr/bin/env bash
# Measures the named pieces of the published run, or all, and replaces their
# files in published/. With no argument it lists them. It needs an idle machine,
# a C compiler and liblmdb-dev.
set -euf
cd "$(dirname "$0")"

readonly point=drey,badger-tuned,bbolt-tuned,lmdb,pebble-tuned
readonly packed=drey,drey-fast,drey-best
readonly encrypted=drey-encrypted,drey-encrypted-fast
readonly pebbles=pebble-snappy-128mib,pebble-zstd-128mib

# The name, an estimate of its minutes on 2 cores, and the arguments. So that every
# lead rests on three rounds, --once is only for a rival that is far from the best
# in every line, and --rounds 1 only for Drey alone.
readonly pieces="\
point-puts          3  point --run point/(put-|optim|get-hot) --skip (parallel|hot)/.*(128|256)B --stores $point,drey-history,pebble,pebble-writes,floor
point-load          3  point --run point/random/load --stores drey,badger-tuned,lmdb,pebble-tuned,pebble-writes,floor --once bbolt-tuned
point-reads        10  point --run point/(random|prefix|bucket)/(fresh|settled)|two-readers --stores $point,drey-bolt,floor
point-writing       6  point --run while-writing --stores drey,bbolt-tuned,lmdb,pebble-tuned,pebble-writes
real-documents      2  real --run documents/settled --size real.time=300ms --stores $packed,$encrypted,bbolt-tuned,lmdb,$pebbles
real-index          4  real --run index/settled --size real.time=300ms --stores $packed,$encrypted,bbolt-tuned,lmdb,$pebbles
real-noise          1  real --run noise/(load-10k|settled-(get|seek|scan)) --size real.time=300ms --stores $packed
real-load           3  real --run (documents|index)/load-10k --stores $packed,$pebbles
busy-overwrites     4  busy --run overwrites --stores drey,bbolt-tuned
busy-short          3  busy --run after-load|command|buckets --stores drey,bbolt,bbolt-tuned
busy-trickle        3  busy --run trickle --stores drey,bbolt-tuned
busy-compact        1  busy --run busy/compact --stores drey-fast,drey-best
busy-follow         4  busy --run follow
memory             11  memory --run one-txn --stores drey,badger-tuned,bbolt-tuned,floor --once badger
large               6  large --run large/(direct|grpc) --size large.keys=1000 --stores drey,badger-tuned,bbolt-tuned,pebble-values,floor
large-10k          45  large --run direct/(populate|set|get-.*-first) --stores drey,badger-tuned,bbolt-tuned,pebble-values,floor
large-stream        3  large --run large/stream --stores drey,floor
table               2  table
open                3  open --stores drey,badger-tuned,bbolt,pebble
open-200m           3  open --size open.keys=200M --stores drey
ycsb                4  ycsb --size ycsb.records=1M,ycsb.time=1s --skip limited --stores drey,badger-tuned,bbolt-tuned,pebble-writes
ycsb-limited        3  ycsb --size ycsb.records=2M --run limited-C --stores drey,bbolt,pebble
churn               8  churn --stores drey
scale-transactions  3  scale --run txn-|small-store --rounds 1
scale-loads         7  scale --run scale/load --rounds 1
scale-load-pebble  42  scale --run scale/load-x10 --stores drey,pebble-writes
records             1  records --run items --stores drey,sqlite-tuned --once bolthold-tuned
records-build       2  records --run build --rounds 1"

measure() {
	local name minutes arguments
	read -r name minutes arguments <<<"$1"
	echo "$name: about $minutes min" >&2
	[[ $arguments == *--rounds* ]] || arguments+=" --rounds 3"
	# shellcheck disable=SC2086 # The arguments are to be split, and no word has a space.
	"$scratch/bench" $arguments --full --out "results/$name" && cp "results/$name.json" published/
}

if (($# == 0)); then
	awk '{ printf "%-20s %3d min\n", $1, $2; sum += $2 } END { printf "%-20s %3d min\n", "all", sum }' <<<"$pieces"
	exit
fi
chosen=()
for name; do
	count=${#chosen[@]}
	while read -r piece; do
		if [[ $name == all || $name == "${piece%% *}" ]]; then
			chosen+=("$piece")
		fi
	done <<<"$pieces"
	if ((${#chosen[@]} == count)); then
		echo "there is no piece $name; with no argument this script lists them" >&2
		exit 2
	fi
done

# One build serves all the pieces, so they measure the same code even if the checkout changes.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The program catches an interrupt and fails, which would end only its own piece.
trap 'exit 130' INT
go build -tags lmdb,sqlite -o "$scratch/bench" .
failed=
for piece in "${chosen[@]}"; do
	measure "$piece" || failed+=" ${piece%% *}"
done
if [[ -n $failed ]]; then
	echo "these pieces failed, and their files in published/ are the old ones:$failed" >&2
	exit 1
fi
