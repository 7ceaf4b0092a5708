package dev.tagma.internal.yaml;

import java.util.Map;
import java.util.Optional;

/** A YAML mapping that has been checked to have only known keys, each at most once. */
public final class YamlSection {
  private final YamlSetting whole;
  private final Map<String, YamlSetting> entries;

  YamlSection(YamlSetting whole, Map<String, YamlSetting> entries) {
    this.whole = whole;
    this.entries = entries;
  }

  public YamlSetting get(String key) {
    return find(key).orElseThrow(() -> whole.error("'" + key + "' is missing"));
  }

  public Optional<YamlSetting> find(String key) {
    return Optional.ofNullable(entries.get(key));
  }
}
