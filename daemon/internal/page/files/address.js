// The fragment is TOKEN/VIEW/…. A browser sends it to nobody.

export function address() {
  const [token, ...route] = location.hash.slice(1).split('/');
  return { token, route };
}

export const link = (...route) => `#${[address().token, ...route].join('/')}`;
