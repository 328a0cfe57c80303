// Counts primes in one array, so the interpreter hardly allocates.
(function (limit) {
	var composite = new Uint8Array(limit), primes = 0;
	for (var i = 2; i < limit; i++) {
		if (composite[i])
			continue;
		primes++;
		for (var j = 2 * i; j < limit; j += i)
			composite[j] = 1;
	}
	return primes;
})(3000000);
