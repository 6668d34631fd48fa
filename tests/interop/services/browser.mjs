// Usage: node browser.mjs JSON. Takes an operator through one of the rounds below. With
// ACK_SCREENSHOTS=FOLDER, the pages on the way are saved there.
import assert from "node:assert/strict"
import { readFile } from "node:fs/promises"
import { chromium } from "playwright-core"

const { round, origin, otherSite, key, colleagueKey, payer, input } = JSON.parse(process.argv[2])
const browser = await chromium.launch({ executablePath: process.env.ACK_TEST_CHROMIUM, args: ["--disable-quic"] })
const context = await browser.newContext({ viewport: { width: 1280, height: 720 } })
context.setDefaultTimeout(60_000)
const complaints = []
context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && complaints.push(message.text()))
context.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss())
context.on("weberror", (error) => complaints.push(error.error().message))
const page = await context.newPage()

const button = (name, within = page) => within.getByRole("button", { name })
const press = (name, within = page) => button(name, within).click()
const follow = (name) => page.getByRole("link", { name }).first().click()
const see = (text) => page.getByText(text).first().waitFor()
const heading = (name) => page.getByRole("heading", { name, level: 1 }).waitFor()
const row = (text) => page.getByRole("row").filter({ hasText: text })
const logIn = async (key, tab = page) => {
  await tab.getByLabel("Name").fill("treasury")
  await tab.getByLabel("Key").fill(key)
  await press("Log in", tab)
}
const picture = async (name) => {
  const folder = process.env.ACK_SCREENSHOTS
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: !name.startsWith("history") })
}

async function decide({ approve, deny, markup, tooDear }) {
  const second = await context.newPage()
  for (const tab of [page, second]) await tab.goto(`${origin}/operator/`)
  await logIn("a wrong key")
  await see("The name or the key is wrong.")
  await logIn(key)
  await row(markup).waitFor()
  await logIn(key, second)
  await button("Log out", second).waitFor()
  await page.bringToFront()
  assert.equal(await page.locator("main img").count(), 0)

  // A page of another origin has the very form, token and all, and the browser sends the cookie.
  const form = await row(markup).locator("form").evaluate((form) => form.outerHTML)
  await page.goto(otherSite)
  await page.setContent(`<base href="${origin}">${form}`)
  await press("Approve")
  await see("This form was sent from another site.")

  await page.goto(`${origin}/operator`)
  const action = await row(markup).locator("form").getAttribute("action")
  const headers = { authorization: `Bearer ${colleagueKey}` }
  await fetch(`${origin}${action.replace("/operator", "/operator/api")}/deny`, { method: "POST", headers })
  await row(markup).getByLabel("Note").fill("Seems fine")
  await press("Approve", row(markup))
  await page.getByRole("alert").getByText("denied by audit").waitFor()
  await row("Seems fine").getByText("treasury").waitFor()
  await picture("conflict")

  await follow("Waiting for a decision")
  await row(approve).getByText(/Expires in \d+ min/).waitFor()
  await page.setViewportSize({ width: 1280, height: 460 })
  await picture("operator")

  // A payment that is held meanwhile appears and is counted, and nothing else moves.
  await row(deny).getByLabel("Note").fill("Not ordered")
  await row(deny).getByLabel("Note").press("Enter")
  const place = await button("Approve", row(approve)).boundingBox()
  await fetch(`${otherSite}/hold`, { method: "POST" })
  await row("Ordered meanwhile").waitFor()
  await page.getByRole("link", { name: "Waiting for a decision 4" }).waitFor()
  assert.match(await page.title(), /^\(4\) /)
  assert.deepEqual(await button("Approve", row(approve)).boundingBox(), place)

  await press("Deny", row(deny))
  await page.locator(".history").getByText("Not ordered").waitFor()
  await follow("Waiting for a decision")
  await press("Approve", row(approve))
  await row("approved").getByText("treasury").waitFor()
  await follow("History")
  await row(deny).getByText("denied by treasury").waitFor()

  // The payer lacks the money.
  const longNote = `${"Agreed by phone. ".repeat(50)}The end.`
  await follow("Waiting for a decision")
  await row(tooDear).getByLabel("Note").fill(longNote)
  await press("Approve", row(tooDear))
  const reason = page.locator(".card").getByText("the balance is too low")
  await reason.waitFor()
  await row("approved").getByText(longNote).waitFor()
  await picture("failed")

  // The page as a slow rail would have left it.
  const early = (await page.content()).replace("state failed", "state pending").replace("the balance is too low", "")
  await page.route(page.url(), (route) => route.fulfill({ body: early, contentType: "text/html" }), { times: 1 })
  await page.reload()
  await reason.waitFor()

  await follow("Exceptions")
  await see("There are none.")

  await press("Log out")
  await heading("Log in")
  await second.reload()
  await second.getByLabel("Key").waitFor()
}

async function clickTwice(target, pause) {
  await target.click({ trial: true })
  const { x, y, width, height } = await target.boundingBox()
  const click = () => page.mouse.click(x + width / 2, y + height / 2)
  await click()
  await new Promise((resolve) => setTimeout(resolve, pause))
  await click()
}

async function doubleClick(ids) {
  await page.goto(`${origin}/operator/payments/${ids[0]}`)
  await logIn(key)
  await heading(`Payment ${ids[0].slice(0, 8)}`)
  await picture("held")
  for (const [n, pause] of [0, 120, 250, 450].entries()) {
    await page.goto(`${origin}/operator/payments/${ids[n]}`)
    await clickTwice(button("Approve"), pause)
    await row("approved").waitFor()
    assert.equal(await page.getByRole("alert").count(), 0)
  }
  await picture("paid")

  // With its clock stopped, the page stays as it is at first: no button is under any pointer.
  const devtools = await context.newCDPSession(page)
  await devtools.send("Animation.enable")
  await devtools.send("Animation.setPlaybackRate", { playbackRate: 0 })
  await page.goto(`${origin}/operator/payments/${ids[0]}?confirm=refund`)
  const takesClicks = (button) => getComputedStyle(button).pointerEvents !== "none"
  assert.equal(await button("Refund 11.00 USD").evaluate(takesClicks), false)
  await devtools.send("Animation.setPlaybackRate", { playbackRate: 1 })

  await follow("Cancel")
  await clickTwice(button("Refund…"), 250)
  await heading("Refund 11.00 USD?")
  await see(`11.00 USD goes back to ${payer}`)
  await picture("confirmation")
  await clickTwice(button("Refund 11.00 USD"), 120)
  await row("refund ordered").waitFor()
  assert.equal(await page.getByRole("alert").count(), 0)
}

async function reach() {
  await page.setViewportSize({ width: 390, height: 844 })
  await page.goto(`${origin}/operator`)
  await logIn(key)
  for (const amount of ["15.00 USD", "900.00 USD"]) {
    const parts = [row(amount).getByText(amount), row(amount).getByText(payer), button("Approve", row(amount)), button("Deny", row(amount))]
    const boxes = await Promise.all(parts.map((part) => part.boundingBox()))
    assert(boxes.every(({ x, y, width }) => x + width <= 390 && Math.abs(y - boxes[0].y) < 250), JSON.stringify(boxes))
  }
  const payment = await row("900.00 USD").getByRole("link").getAttribute("href")
  const pages = { waiting: "", history: "?list=all", totals: "/totals", accounts: "/accounts", payment: payment.replace("/operator", "") }
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 844 })
    for (const [name, path] of Object.entries(pages)) {
      await page.goto(`${origin}/operator${path}`)
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`)
      await picture(`${name}-${width}`)
    }
  }

  await page.getByRole("link", { name: "History" }).click()
  await heading("History")
  await page.getByRole("searchbox").fill("maps")
  await page.getByLabel("State").selectOption("paid")
  await press("Search")
  await page.waitForURL(/q=maps/)
  const [download] = await Promise.all([page.waitForEvent("download"), follow("CSV")])
  assert.equal((await readFile(await download.path(), "utf8")).trim().split("\n").length, 1 + 3)

  // From the first page of the history to the refund of the second payment on the third.
  await page.goto(`${origin}/operator?list=all`)
  let tabs = 0
  const tabTo = async (text) => {
    const isThere = (text) => document.activeElement.matches("a, button") && document.activeElement.textContent.includes(text)
    do {
      await page.keyboard.press("Tab")
      assert(++tabs <= 20, `too many presses of Tab on the way to ${text}`)
    } while (!(await page.evaluate(isThere, text)))
  }
  const enter = () => Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")])
  await tabTo("Skip")
  await page.keyboard.press("Enter")
  for (const _ of [2, 3]) await tabTo("Older").then(enter)
  await tabTo("0.05 USD")
  await page.keyboard.press("ArrowDown")
  const second = await page.locator("tbody tr").nth(1).getAttribute("id")
  await enter()
  await heading(`Payment ${second.slice(0, 8)}`)
  await tabTo("Refund…").then(enter)
  await heading("Refund 0.05 USD?")
  console.error(`a refund on page 3 takes ${tabs} presses of Tab`)
}

try {
  await { decide, doubleClick, reach }[round](input)
  assert.deepEqual(complaints, [])
  console.log("{}")
} finally {
  await browser.close()
}
