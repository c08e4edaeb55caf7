/** An error that is told to the user and is no fault of the page. */
export const refusal = (message, missing) =>
  Object.assign(new Error(message), { expected: true, missing });

/** For `catch`: null in place of what is not found. */
export const orNull = (error) => (error.missing ? null : Promise.reject(error));

/** Refuses an address whose `name` is given and is none of the `allowed`. */
export function requireOneOf(place, name, allowed) {
  if (place[name] && !allowed.includes(place[name]))
    throw refusal(`In the address, ${name} must be one of ${allowed.join(", ")}.`);
}
