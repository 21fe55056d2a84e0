const { configs } = require("@eslint/js");

// The type check finds undefined names, and knows Node's globals.
module.exports = [configs.recommended, { rules: { "no-undef": "off" } }];
