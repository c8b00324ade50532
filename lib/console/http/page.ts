import { createHash } from 'node:crypto';
import { FIELDS } from '../edits/plain-rules.js';
import { SCRIPT, STYLE } from './page.generated.js';
import type { Reply } from './server.js';

const ICON =
  "%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath fill='%234f6bed' d='M12 1 3 5v7c0 5 4 9 9 11 5-2 9-6 9-11V5z'/%3E%3C/svg%3E";

/** One document that holds no data and fetches nothing but the API. Its policy replaces the app's own. */
export function pageReply(): Reply {
  const policy = [
    "default-src 'none'",
    `script-src ${allow(SCRIPT)}`,
    `style-src ${allow(STYLE)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ];
  return {
    headers: { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': policy.join('; ') },
    text: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sentinel</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style>${STYLE}</style>
<body>
<noscript>The console needs JavaScript.</noscript>
<script id="fields" type="application/json">${JSON.stringify(FIELDS).replaceAll('<', '\\u003c')}</script>
<script>${SCRIPT}</script>
</html>`,
  };
}

function allow(inline: string): string {
  return `'sha256-${createHash('sha256').update(inline).digest('base64')}'`;
}
