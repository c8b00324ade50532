import { execFileSync } from 'node:child_process';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { afterTest } from '../support/app';
import { TOKEN } from './console-app';

let browser: Browser;

beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}, 120_000);

afterAll(() => browser?.close());

/** Opens the console. The test fails if the page throws, breaks its own policy, or fetches from anywhere else. */
export async function openConsole(url: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(`${url}/sentinel`) || faults.push(request.url()));
  afterTest(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${url}/sentinel`);
  return page;
}

export async function signIn(url: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await openConsole(url, options);
  await page.getByLabel('Token').fill(TOKEN);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation').waitFor();
  return page;
}

export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const field = (page: Page, label: string) =>
  page.getByRole('dialog').getByLabel(label, { exact: true });
export const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
export const visit = (page: Page, name: string) =>
  page.getByRole('link', { name, exact: true }).first().click();

export async function save(page: Page): Promise<void> {
  await press(page, 'Save');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}
