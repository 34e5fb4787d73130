// Choosing a node shows its details, and marks its lines in each listing.
for (const section of document.querySelectorAll("section")) {
  const all = (selector, within = section) => [...within.querySelectorAll(selector)];
  const listings = all(".listing");
  const tabs = all("nav button");

  const open = (tab) => {
    for (const other of all("button", tab.parentNode)) {
      other.classList.toggle("chosen", other === tab);
      listings[tabs.indexOf(other)].hidden = other !== tab;
    }
    const listing = listings[tabs.indexOf(tab)];
    listing.scrollTop = (listing.querySelector(".marked")?.offsetTop ?? 0) - 32;
  };

  const choose = (key) => {
    all(".node").forEach((node) => node.classList.toggle("chosen", node.dataset.key === key));
    all("article").forEach((details) => (details.hidden = details.dataset.key !== key));
    all(".marked").forEach((line) => line.classList.remove("marked"));
    JSON.parse(section.querySelector("article:not([hidden])").dataset.marks).forEach((stretches, k) => {
      tabs[k].classList.toggle("linked", stretches.length > 0);
      // To mark the whole section would mark every line.
      const lines = key.includes("_") ? [...listings[k].children] : [];
      for (const [first, length] of stretches) {
        lines.slice(first, first + length).forEach((line) => line.classList.add("marked"));
      }
    });
    for (const nav of all("nav")) {
      open(nav.querySelector(".chosen.linked") ?? nav.querySelector(".linked") ?? nav.firstElementChild);
    }
  };

  tabs.forEach((tab) => tab.addEventListener("click", () => open(tab)));
  for (const node of all(".node")) {
    node.addEventListener("click", () => choose(node.dataset.key));
    node.addEventListener("keydown", (event) => event.key === "Enter" && choose(node.dataset.key));
  }
  choose(section.querySelector(".node").dataset.key);
}
