for (const [id, spec] of Object.entries(data.figures)) {
  const place = byId(id);
  // On a phone, a legend in one row would be cut off.
  if (place.clientWidth < 800) spec.config.legend.direction = "vertical";
  await fit(place, { height: 300, ...spec });
}
