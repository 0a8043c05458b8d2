// The address holds all that is on view, so that it can be shared:
//   #/?q=shop
//   #/nodes
//   #/service/NAME?range=6h  or  ?from=TIME&to=TIME,  and for a selection  &at=TIME&kind=scaled

export function route() {
  const [path, query] = location.hash.slice(1).split('?');
  const name = path.match(/^\/service\/(.+)/)?.[1] ?? '';
  return { service: decode(name), nodes: path === '/nodes', params: Object.fromEntries(new URLSearchParams(query)) };
}

function decode(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // a link that was cut short
  }
}

export function link(service, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value))).replaceAll('%3A', ':');
  return `#/${service ? `service/${encodeURIComponent(service)}` : ''}${query ? `?${query}` : ''}`;
}

let listQuery = '';

// listLink leads back to the list as it was last searched.
export const listLink = () => link('', { q: listQuery });

export function rememberSearch(query) {
  listQuery = query;
}

// go changes some parameters. An empty value removes one.
export function go(changes) {
  const { service, params } = route();
  location.hash = link(service, { ...params, ...changes });
}
