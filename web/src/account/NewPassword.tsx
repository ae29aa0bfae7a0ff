import { Field, type Values } from "../ui/controls";

export function NewPassword() {
  return (
    <>
      <Field label="New password" hint="At least 10 characters.">
        <input name="password" type="password" autocomplete="new-password" minLength={10} required />
      </Field>
      <Field label="Repeat it">
        <input name="repeated" type="password" autocomplete="new-password" required />
      </Field>
    </>
  );
}

/** Returns what was typed into NewPassword, or throws. */
export function newPassword({ password = "", repeated }: Values): string {
  if (password !== repeated) throw new Error("The two passwords differ.");
  return password;
}
