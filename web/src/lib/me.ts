import { Store } from "./store";

export type Role = "guest" | "member" | "admin";

/** Who is signed in, and where. */
export interface Me {
  name: string;
  role: Role;
  /** The system account under which they work. */
  user?: string;
  cluster: string;
  apps_url: string;
  /** Set if a sign-on proxy vouches for them. */
  vouched: boolean;
  demo: boolean;
}

export const signedIn = new Store<Me | undefined>(undefined);

/** Is for pages, which are shown only to somebody. */
export function me(): Me {
  if (!signedIn.value) throw new Error("Nobody is signed in.");
  return signedIn.value;
}

export const roles: Role[] = ["guest", "member", "admin"];

export const may = (needed: Role) => roles.indexOf(me().role) >= roles.indexOf(needed);
