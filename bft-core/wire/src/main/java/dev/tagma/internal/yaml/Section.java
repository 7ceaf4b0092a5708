package dev.tagma.internal.yaml;

import java.util.Map;
import java.util.Optional;

/** A YAML mapping whose keys have been checked. */
public final class Section {
  private final Setting whole;
  private final Map<String, Setting> entries;

  Section(Setting whole, Map<String, Setting> entries) {
    this.whole = whole;
    this.entries = entries;
  }

  public Setting get(String key) {
    return find(key).orElseThrow(() -> whole.error("'" + key + "' is missing"));
  }

  public Optional<Setting> find(String key) {
    return Optional.ofNullable(entries.get(key));
  }
}
