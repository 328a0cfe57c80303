// Makes and drops objects, arrays and strings.
(function (rounds) {
	var total = 0;
	for (var round = 0; round < rounds; round++) {
		var records = [];
		for (var i = 0; i < 2000; i++)
			records.push({ name: "item " + i * round, tags: [i, round, "t" + i % 97] });
		total += JSON.parse(JSON.stringify(records)).map(function (record) {
			return record.name.split(" ")[1] + record.tags.join();
		}).join().length;
	}
	return total;
})(40);
