#!/bin/sh
# Copies the libraries that package.json pins from node_modules into assets/lib, with their licences.
set -eu
cd "$(dirname "$0")/node_modules"
lib=../assets/lib

# A browser cannot find a module by its package's name, and the source maps are not copied.
module() { sed -e 's|from"preact"|from"./preact.js"|' -e '/^\/\/# sourceMappingURL/d' "$1" >"$lib/$2"; }
module preact/dist/preact.module.js preact.js
module preact/hooks/dist/hooks.module.js hooks.js
module htm/dist/htm.module.js htm.js
module uplot/dist/uPlot.esm.js uplot.js
cp uplot/dist/uPlot.min.css $lib/uplot.css

for name in preact htm uplot; do
	printf '==== %s %s ====\n\n' $name "$(node -p "require('./$name/package.json').version")"
	cat $name/LICENSE
	echo
done >$lib/LICENSES.txt
