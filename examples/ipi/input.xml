<!-- Path-integral MD of copper at 100 K, with four beads. -->
<simulation verbosity="low">
  <output prefix="copper">
    <properties stride="10" filename="out">
      [step, temperature{kelvin}, potential{electronvolt}, conserved{electronvolt}]
    </properties>
  </output>
  <total_steps>100</total_steps>
  <prng><seed>1</seed></prng>
  <ffsocket name="dpsinter" mode="unix"><address>dpsinter-copper</address></ffsocket>
  <system>
    <initialize nbeads="4">
      <file mode="xyz">copper.xyz</file>
      <velocities mode="thermal" units="kelvin">100</velocities>
    </initialize>
    <forces><force forcefield="dpsinter"/></forces>
    <ensemble><temperature units="kelvin">100</temperature></ensemble>
    <motion mode="dynamics">
      <dynamics mode="nvt">
        <timestep units="femtosecond">2</timestep>
        <thermostat mode="pile_l"><tau units="femtosecond">100</tau></thermostat>
      </dynamics>
    </motion>
  </system>
</simulation>
