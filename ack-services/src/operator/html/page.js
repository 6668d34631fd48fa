// Keeps the counts, the list of held payments and a payment that is under way current, and moves
// through a list by arrow keys. The page works without it.
const heldList = new URL("../operator?list=held", import.meta.url)
const news = document.getElementById("news")
const rows = (page) => [...page.querySelectorAll(".payments tbody tr")]

// A row that moved would put another payment's button under the pointer. So new rows go to the
// end, and those that were decided elsewhere stay where they are.
function updateList(fresh) {
  for (const row of rows(fresh).reverse()) {
    const shown = document.getElementById(row.id)
    if (shown) {
      shown.querySelector(".expiry").replaceWith(row.querySelector(".expiry"))
      continue
    }
    row.classList.add("new")
    document.querySelector(".payments tbody").append(row)
    document.querySelector(".payments").hidden = false
    document.getElementById("none")?.remove()
  }
}

function tellNews(waiting) {
  for (const row of rows(document)) row.classList.toggle("gone", !waiting.includes(row.id))
  const count = (selector, words) => {
    const { length } = document.querySelectorAll(selector)
    return length ? [`${length} ${words}`] : []
  }
  const text = [...count("tr.new:not(.gone)", "new at the end"), ...count("tr.gone", "no longer waiting")].join(", ")
  if (news.textContent !== text) news.textContent = text
}

async function load(url) {
  const response = await fetch(url, { redirect: "error" })
  if (!response.ok) throw new Error(response.statusText)
  return new DOMParser().parseFromString(await response.text(), "text/html")
}

// A slow rail answers after the page was sent. A refusal and a typed note are not swept away.
async function followPayment() {
  const isUnderWay = (page) => page.querySelector(".card .state:is(.pending, .refunding)")
  if (!isUnderWay(document) || document.querySelector("[role=alert], textarea:not(:placeholder-shown)")) return
  if (!isUnderWay(await load(location.pathname))) location.replace(location.pathname)
}

async function refresh() {
  await followPayment()
  const fresh = await load(heldList)
  const counts = fresh.querySelectorAll(".count")
  document.querySelectorAll(".count").forEach((count, n) => count.replaceWith(counts[n]))
  const prefix = /^(\(.*?\) )?/
  document.title = document.title.replace(prefix, fresh.title.match(prefix)[0])
  if (!news) return
  const waiting = rows(fresh).map((row) => row.id)
  const hasMorePages = fresh.querySelector("[rel=next]")
  updateList(fresh)
  tellNews(hasMorePages ? rows(document).map((row) => row.id) : waiting)
}

const outdated = () => news && (news.textContent = "Not up to date: reload the page")
setInterval(() => refresh().catch(outdated), 5000)

document.addEventListener("keydown", (event) => {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key]
  if (!sibling || !event.target.matches(".payments a")) return
  event.preventDefault()
  event.target.closest("tr")[sibling]?.querySelector("a").focus()
})
