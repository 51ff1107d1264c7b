#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# collcomm info --rank-table.

# shellcheck source=selftests/tools/tap.sh
. "$(dirname "$0")/tap.sh"

# Writes table.json, and skips the test if tables cannot be read here.
write_table() {
	cat >table.json <<-EOF
		{"status": "completed", "version": "1.2", "server_list": [
		 {"server_id": "b.example", "device": [{"rank_id": "2"}]},
		 {"server_id": "a", "host_ip": "192.0.2.1", "device": [
		  {"rank_id": "0", "device_id": "4", "host_port": "4000"},
		  {"rank_id": "1", "device_id": "5"}]}]}
	EOF
	collcomm info --rank-table table.json >out 2>err || true
	! grep -q "needs Jansson" err || skip "$(cat err)"
}

test_a_table_is_listed() {
	write_table
	exits 0 collcomm info --rank-table table.json
	same "3 ranks on 2 hosts
rank 0: host a, address 192.0.2.1, device 4, port 4000
rank 1: host a, address 192.0.2.1, device 5
rank 2: host b.example" "$(cat out err)"
}

test_a_copy_saved_on_windows_is_the_same() {
	write_table
	sed -E 's/"([0-9]+)"/\1/g; s/$/\r/' table.json | iconv -f UTF-8 -t UTF-16 >copy.json
	exits 0 collcomm info --rank-table=copy.json
	same "$(collcomm info --rank-table table.json)" "$(cat out)"
}

test_a_fault_is_a_failure_with_its_place() {
	write_table
	sed 's/"rank_id": "1"/"rank_id": "\\u001b[2J"/' table.json >wrong.json
	exits 1 collcomm info --rank-table wrong.json
	has 'wrong.json: server_list\[1\].device\[1\].rank_id: "\\x1b\[2J" has a control' err
	same "" "$(cat out)"
	sed 's/completed/initializing/' table.json >early.json
	exits 1 collcomm info --rank-table early.json
	has 'early.json: status: .*initializing' err
}

test_more_ranks_than_a_communicator_has_are_noted() {
	write_table
	printf '{"status": "completed", "version": 1.0, "server_list": [%s]}' \
		"{\"server_id\": 0, \"device\": [$(seq -s, -f '{"rank_id": %g}' 0 512)]}" >large.json
	exits 0 collcomm info --rank-table large.json
	same "513 ranks on 1 hosts" "$(head -n 1 out)"
	has "at most 512" err
}

test_what_is_not_a_file_is_refused_at_once() {
	local path

	mkfifo fifo
	for path in fifo . /dev/zero; do
		exits 1 collcomm info --rank-table "$path"
		has "rank table $path: .* not a regular file" err
	done
	exits 1 collcomm info --rank-table "$(printf 'long/%.0s' {1..200})absent.json"
	has "/absent.json: cannot open it: No such file" err
}

test_a_library_that_does_not_load_is_explained() {
	write_table
	touch libjansson.so.4
	exits 1 env LD_LIBRARY_PATH="$PWD:${LD_LIBRARY_PATH:-}" collcomm info --rank-table table.json
	has "table.json: reading it needs Jansson; install" err
}

test_parsing_takes_under_20_times_the_size() {
	write_table
	python3 - <<-'END'
		import subprocess
		size = 2 << 20
		table = open("table.json").read().lstrip("{")
		def fill(item):
		    return ",".join([item] * (size // (len(item) + 1)))
		def rank(n):
		    level = '{"net_layer":%d,"net_instance_id":"%d","rank_addr_list":[%s]}'
		    address = '{"addr_type":"IPV4","addr":"10.0.0.1","ports":["0/0"]}'
		    levels = ",".join(level % (layer, n, address + "," + address) for layer in range(3))
		    return '{"rank_id":%d,"level_list":[%s]}' % (n, levels)
		def cases():
		    for item in "{}", "[]", "0", '""', '{"":{}}', "[[[[]]]]", '"12345"', "[0,0,0,0,0,0,0,0,0]":
		        yield '{"x":[%s],%s' % (fill(item), table), "3 ranks on 2 hosts"
		    yield '{"x":"%s",%s' % ("x" * size, table), "3 ranks on 2 hosts"
		    yield '{"version":2,"rank_list":[%s]}' % ",".join(map(rank, range(4096))), "4096 ranks"
		    yield '{"device":[%s],%s' % (fill("{}"), table), "far more values"
		    yield "{%s,%s" % (",".join('"%x":{}' % i for i in range(size // 11)), table), "far more values"
		for text, expected in cases():
		    open("large.json", "w").write(text)
		    # The limit covers the heap and all other private memory.
		    script = "ulimit -d %d; exec collcomm info --rank-table large.json" % (20 * len(text) // 1024)
		    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
		    assert expected in result.stdout + result.stderr, (text[:40], result.stderr)
	END
}

test_usage() {
	exits 2 collcomm info --rank-table
	has "needs a value" err
	exits 0 collcomm info --help
	has "--rank-table FILE" out
}

run_tests
