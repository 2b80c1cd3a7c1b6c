// Preloaded by code-cache.js. When the process ends, adds the functions that it has compiled to the cache that lib/launch.ts read.
const { readFileSync, writeFileSync } = require('node:fs');
const vm = require('node:vm');

vm.Script = class extends vm.Script {
  constructor(source, options) {
    super(source, options);
    const { filename } = options;
    const [stamp] = readFileSync(filename, 'utf8').split('\n', 1);
    process.on('exit', () =>
      writeFileSync(filename.replace(/cjs$/, 'cache'), Buffer.concat([Buffer.from(stamp), this.createCachedData()])),
    );
  }
};
