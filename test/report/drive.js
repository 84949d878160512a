// Appended to a report: uses the page as a reader would, and notes what it shows.
const notes = [];
const column = index => [...document.querySelectorAll("tbody tr")]
  .map(row => row.cells[index].textContent).join("|");
const type = text => {
  document.querySelector("#search").value = text;
  document.querySelector("#search").dispatchEvent(new Event("input"));
};

notes.push("names " + column(0), "outcomes " + column(5));
notes.push("figure " + document.querySelector(".figure").textContent);
document.querySelector("th[data-key=calls] button").click();
notes.push("descending " + column(2));
document.querySelector("th[data-key=calls] button").click();
notes.push("ascending " + column(2));
type("PRICE char");
notes.push("searched " + column(0));

// The first of the hottest cells on the right, which is in the new segment.
const box = document.querySelectorAll("svg g")[2].children[1].getBoundingClientRect();
const pointer = {clientX: box.left + 2, clientY: box.bottom + 2, bubbles: true};
document.querySelector("svg").dispatchEvent(new MouseEvent("mousemove", pointer));
notes.push("pointed " + document.querySelector("#cell").textContent);
document.querySelector("svg").dispatchEvent(new MouseEvent("click", pointer));
notes.push("clicked " + column(0));
notes.push("injected " + (document.querySelectorAll("img").length + Number("broken" in window)));
document.body.textContent = "\n" + notes.map(note => `note ${note};\n`).join("");
