export function showSignIn(reason: string): void {
  document.querySelector("#notice")!.textContent = reason;
}
