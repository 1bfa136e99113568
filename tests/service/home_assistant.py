"""Home Assistant's core with its MQTT integration, under its own Python and without its frontend.

It takes a JSON object of settings, and answers each line of input with a line of JSON: every
entity's state, and what a phone has been notified of.
"""

import asyncio
import base64
import json
import logging
import sys

import aiohttp
from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import parse_yaml


async def main(folder, broker, automation):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await async_process_ha_core_config(hass, {})
    config = {"automation": [parse_yaml(automation)]}
    for component in "homeassistant", "http", "automation":
        assert await async_setup_component(hass, component, config), component
    user = await hass.auth.async_create_system_user("phone", group_ids=["system-users"])
    token = hass.auth.async_create_access_token(await hass.auth.async_create_refresh_token(user))
    notified = []

    async def notify(call):
        url = f"http://127.0.0.1:{hass.http.server_port}{call.data['data']['image']}"
        async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {token}"}) as got:
            notified.append([call.data["message"], base64.b64encode(await got.read()).decode()])

    hass.services.async_register("notify", "mobile_app_my_phone", notify)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        source="user",
        data=broker,
        options={},
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys={},
        subentries_data=[],
    )
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED, entry.state
    await hass.async_start()
    while await asyncio.to_thread(sys.stdin.readline):
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        print(json.dumps({"states": states, "notified": notified}), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(**json.loads(sys.argv[1])))
