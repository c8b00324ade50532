const swc = {
  jsc: {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
    keepClassNames: true,
  },
  module: { type: 'commonjs' },
};

export default {
  testMatch: ['<rootDir>/test/**/*.spec.ts'],
  testTimeout: 30_000,
  modulePathIgnorePatterns: ['<rootDir>/dist/', '<rootDir>/build/'],
  transform: { '\\.m?[jt]s$': ['@swc/jest', swc] },
  // Nest 12 ships only ESM, so dependencies are compiled too.
  transformIgnorePatterns: [],
  moduleNameMapper: {
    '^nestjs-sentinel$': '<rootDir>/lib/index.ts',
    '^nestjs-sentinel/(.*)$': '<rootDir>/lib/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1'],
  },
};
