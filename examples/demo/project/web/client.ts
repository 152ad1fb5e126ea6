import { showSignIn } from "./screens";

export async function whoAmI(token: string) {
  const reply = await fetch("/me", {
    headers: { token },
  });
  return reply.text();
}
