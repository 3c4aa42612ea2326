/** Requests to the server. */

import { quotaHeaders } from "./quota.js";

const BASE = new URL("../", import.meta.url);
export const UNREACHABLE = "The server cannot be reached.";

let actingAs = "";

/**
 * From now on the server refuses this page's requests if the browser is signed in as anybody else.
 * @param {number} user
 */
export function actAs(user) {
  actingAs = String(user);
}

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Whether the server has said no for good. After any other failure the same request may yet succeed.
 * @param {unknown} error
 */
export function isRefusal(error) {
  return error instanceof RequestError && [400, 403, 404, 409, 413, 428].includes(error.status);
}

/** @param {unknown} error */
export function isSignedOut(error) {
  return error instanceof RequestError && error.status === 401;
}

/** @param {string} path */
export function address(path) {
  return new URL(path, BASE).href;
}

/** Random, so that the server can tell a repeat from a new request. */
export function newKey() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options) {
  const quota = options?.keepalive ? {} : await quotaHeaders();
  const headers = { ...quota, ...options?.headers, "X-Acting-As": path === "session" ? "" : actingAs };
  const response = await fetch(address(path), { ...options, headers }).catch(() => {
    throw new RequestError(UNREACHABLE, 0);
  });
  if (response.ok) return response;
  const message = (await response.json().catch(() => null))?.error;
  // An answer without a message is a proxy's, and so is no verdict on the request.
  if (typeof message !== "string") throw new RequestError(`The server answered with status ${response.status}.`, 0);
  throw new RequestError(message, response.status);
}

/**
 * @template {PathOf<"get">} Path
 * @param {Path} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<AnswerOf<"get", Path>>}
 */
export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

/**
 * @template {PathOf<"post">} Path
 * @param {Path} path
 * @param {BodyOf<Path>} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<AnswerOf<"post", Path>>}
 */
export async function post(path, body = undefined, signal = undefined) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body ?? {}), signal })).json();
}

/**
 * For a page that is closing: the request outlives it, and nobody hears the answer.
 * @param {string} path
 * @param {unknown} body
 */
export function postLast(path, body) {
  const [headers, text] = [{ "Content-Type": "application/json" }, JSON.stringify(body)];
  request(path, { method: "POST", headers, body: text, keepalive: true }).catch(() => {});
}

/**
 * @template {PathOf<"post">} Path
 * @param {Path} path
 * @param {File} file
 * @returns {Promise<AnswerOf<"post", Path>>}
 */
export async function upload(path, file) {
  return (await request(path, { method: "POST", body: file })).json();
}

/**
 * A path with those of the values that are set.
 * @template {string} Path
 * @param {Path} path
 * @param {Record<string, unknown>} values
 * @returns {`${Path}?${string}`}
 */
export function withQuery(path, values) {
  const set = Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `${path}?${new URLSearchParams(set)}`;
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
