// Usage: node browser.mjs JSON. An operator's round through the page: approves the payment for
// `approve`, and denies those for `deny` and `markup`.
import assert from "node:assert/strict"
import { chromium } from "playwright-core"

const { origin, otherSite, key, approve, deny, markup } = JSON.parse(process.argv[2])
const browser = await chromium.launch({ executablePath: process.env.ACK_TEST_CHROMIUM, args: ["--disable-quic"] })
const page = await browser.newPage({ viewport: { width: 1280, height: 420 } })
page.setDefaultTimeout(60_000)
const complaints = []
page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && complaints.push(message.text()))
page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss())
const press = (name, within = page) => within.getByRole("button", { name }).click()
const row = (text) => page.getByRole("row").filter({ hasText: text })
const logIn = async (key) => {
  await page.getByLabel("Name").fill("treasury")
  await page.getByLabel("Key").fill(key)
  await press("Log in")
}

try {
  await page.goto(`${origin}/operator`)
  await logIn("a wrong key")
  await page.getByText("The name or the key is wrong.").waitFor()
  await logIn(key)
  await row(markup).waitFor()
  assert.equal(await page.locator("main img").count(), 0)

  // A page of another origin has the very form, token and all, and the browser sends the cookie.
  const form = await row(markup).locator("form").evaluate((form) => form.outerHTML)
  await page.goto(otherSite)
  await page.setContent(`<base href="${origin}">${form}`)
  await press("Approve")
  await page.getByText("This form was sent from another site.").waitFor()

  await page.goto(`${origin}/operator`)
  await press("Deny", row(markup))
  await page.getByText(markup).waitFor()
  await page.getByRole("link", { name: "Waiting for a decision" }).click()
  await row(approve).waitFor()
  if (process.env.ACK_SCREENSHOT) await page.screenshot({ path: process.env.ACK_SCREENSHOT, fullPage: true })

  await row(deny).getByLabel("Note").fill("Not ordered")
  await row(deny).getByLabel("Note").press("Enter")
  await press("Deny", row(deny))
  await row("Not ordered").getByText("treasury").waitFor()
  await page.getByRole("link", { name: "Waiting for a decision" }).click()
  await press("Approve", row(approve))
  await row("approved").getByText("treasury").waitFor()

  await page.getByRole("link", { name: "History" }).click()
  await row(deny).getByText("denied").waitFor()
  await page.getByRole("link", { name: "Exceptions" }).click()
  await page.getByText("There are none.").waitFor()
  await press("Log out")
  await page.getByLabel("Key").waitFor()
  assert.deepEqual(complaints, [])
  console.log("{}")
} finally {
  await browser.close()
}
