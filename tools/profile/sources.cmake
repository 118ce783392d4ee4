target_sources(ktrace PRIVATE
  profile/advice.c profile/busy.c profile/ledger.c profile/locate.c profile/perfetto.c
  profile/profile.c profile/remedies.c profile/settings.c profile/sites.c
  profile/summary.c profile/summary_json.c
  profile/summary_text.c profile/walk.c)
