// Preloaded by code-cache.js. When the process ends, adds the functions that it has compiled to the cache that lib/launch.ts read.
const { readFileSync, writeFileSync } = require('node:fs');
const vm = require('node:vm');

vm.Script = class extends vm.Script {
  constructor(source, options) {
    super(source, options);
    const file = options.filename.replace(/cjs$/, 'cache');
    const cache = readFileSync(file);
    const stamp = cache.subarray(0, cache.length - options.cachedData.length);
    process.on('exit', () => writeFileSync(file, Buffer.concat([stamp, this.createCachedData()])));
  }
};
