// The token, from the page's URL or from the sign-in form.

import { getElement } from "./dom.js";

const STORAGE_KEY = "handcue-token";

// A "+" in the query is part of the token, although form encoding would read it as a space.
export const pageUrl = new URL(location);
pageUrl.search = location.search.replaceAll("+", "%2B");

export const token = pageUrl.searchParams.get("token") ?? sessionStorage.getItem(STORAGE_KEY);

export function showSignIn() {
  document.querySelector("main").hidden = true;
  getElement("sign-in").hidden = false;
  getElement("token-error").textContent = token ? "The token is wrong. Enter the server's current token." : "";
  getElement("token").focus();
}

getElement("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(STORAGE_KEY, getElement("token").value.trim());
  pageUrl.searchParams.delete("token");
  history.replaceState(null, "", pageUrl);
  location.reload();
};
